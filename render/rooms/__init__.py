"""Arranged and cluttered rooms, as a hand-held sensor sees them."""

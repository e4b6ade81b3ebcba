"""The operations of `dae.nn`, made fast."""

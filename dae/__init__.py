"""Find CAD models from a depth scan with a supervised deep autoencoder."""

"""The readers of depth, masks, cameras and labelled scans, as their programs save them."""

"""What each network is trained on, with its loss and its validation."""

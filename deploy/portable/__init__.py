"""The tarball and the image archives, which need nothing of the system that runs them."""

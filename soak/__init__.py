"""The loads that crashed the programs which keelson replaces."""

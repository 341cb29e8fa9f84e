"""From a scan to its mask: the one way that every door takes."""

"""The operations, applied to a site."""

"""The root folder, and what all the resources under it share."""

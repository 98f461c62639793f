"""The things that gpuprov manages, each in a folder of its own."""

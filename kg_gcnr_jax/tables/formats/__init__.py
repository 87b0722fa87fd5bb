"""One module for each family of file formats, each from a stream of bytes to tables."""

"""One module per format, each with `read(source)`, which returns the file's `Contents`.

To add a format, write such a module and list it in `judder.io.reader._FORMATS`.
"""

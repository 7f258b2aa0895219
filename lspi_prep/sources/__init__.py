"""A reader per source format. Each ends in `assembly.assemble`, and `detect.FORMATS` lists those that read paths."""

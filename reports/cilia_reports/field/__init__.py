"""The whole field, and experiments that compare fields, in each output format."""

"""The whole field of view, measured without a mask. docs/field.md describes the method."""

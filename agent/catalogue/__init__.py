"""The links that the content service sends."""

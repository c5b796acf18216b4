"""The running agent: config, dispatch, grants and links."""

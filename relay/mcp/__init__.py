"""The relay as an MCP server. Only this package imports the MCP SDK, which is slow to load."""

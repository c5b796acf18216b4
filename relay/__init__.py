"""MCP on one side, links to agents on the other. It knows no agent command by name."""

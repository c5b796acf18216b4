"""One assistant, an ordinary MCP client of the relay, for the terminal, Slack and the evals."""

"""Evaluate the languages that works and health checks embed: JSONPath, CEL, jq and Lua."""

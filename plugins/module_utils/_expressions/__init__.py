"""The languages that a ManifestWork embeds: JSONPath, CEL and jq."""

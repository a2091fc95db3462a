"""Decrypt files that SOPS has encrypted, and keep their plaintext hidden."""

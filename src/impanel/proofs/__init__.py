"""Proving a finding: running a verifier's test before and after the change."""

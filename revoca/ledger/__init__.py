"""What a run keeps in its ledger: people, withdrawn templates, events, API keys and counts of attempts."""

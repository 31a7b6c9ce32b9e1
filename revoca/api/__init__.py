"""The public calls, which `revoca` exports."""

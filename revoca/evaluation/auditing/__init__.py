"""The audit measures a run's protection in the terms of ISO/IEC 24745 and 30136. It changes no template."""

"""ParCzech4Speech: selects the parts of an edited transcript that match the audio."""

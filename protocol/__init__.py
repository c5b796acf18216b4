"""What agents and relays say to each other. The wire format is public; these modules are not."""

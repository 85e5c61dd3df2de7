"""The booking desk of a campsite: an agent on the OpenAI Agents SDK, with tools on PostgreSQL."""

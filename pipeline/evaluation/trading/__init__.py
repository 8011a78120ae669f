"""Whether a feature could be traded: its spread, turnover, decay and IC net of controls."""

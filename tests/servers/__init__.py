"""Tests on real model servers. `make test-servers` installs the servers and runs these."""

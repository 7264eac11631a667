# Lets workers on other machines reach Postgres and Redis. See docs/operating.md.
services:
  postgres:
    ports: ["${PRIVATE_ADDRESS:?set it to this machine's address on a private network}:5432:5432"]
  redis:
    ports: ["${PRIVATE_ADDRESS:?}:6379:6379"]

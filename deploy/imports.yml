# Lets members import from one folder of this machine. See docs/operating.md.
x-imports: &imports
  volumes:
    - type: bind
      source: ${STEPWELL_IMPORT_ROOTS:?set it in .env to the absolute path of one folder}
      target: ${STEPWELL_IMPORT_ROOTS:?}
      read_only: true

services:
  server: *imports
  worker: *imports
  gpu-worker: *imports

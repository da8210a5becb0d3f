# A consortium's coordinator. See docs/containers.md.
# Put FEDFIT_HOST=coord.example.org in .env beside this file, and FEDFIT_PORT if it is not 7443.
# The volume holds the consortium's authority: `docker compose down --volumes` would void every certificate.
name: fedfit-coordinator

services:
  coordinator:
    image: ${FEDFIT_IMAGE:-fedfit}
    pull_policy: never
    command:
      - fedfit
      - serve
      - --address=${FEDFIT_HOST:?set it in .env to the name by which sites reach this machine}:${FEDFIT_PORT:-7443}
      - --listen=0.0.0.0:7443
    ports: ["${FEDFIT_PORT:-7443}:7443"]
    volumes: ["home:/var/lib/fedfit"]
    healthcheck:
      test: [CMD, fedfit, sites]
      interval: 30s
      timeout: 20s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  home:

# One site. It opens no port. See docs/containers.md.
# Beside this file: site.toml, invitation/site.invite, and .env with FEDFIT_DATA=/the/tables/folder.
# The volume holds the site's key, log and grants: `docker compose down --volumes` would destroy them.
name: fedfit-site

services:
  site:
    image: ${FEDFIT_IMAGE:-fedfit}
    pull_policy: never
    command: fedfit-site run --join /invitation/site.invite
    environment: [https_proxy, no_proxy]
    volumes:
      - home:/var/lib/fedfit
      - ./site.toml:/var/lib/fedfit/site.toml:ro
      - ./invitation:/invitation:ro
      - type: bind
        source: ${FEDFIT_DATA:?set it in .env to the folder that holds the tables}
        target: /data
        read_only: true
    healthcheck:
      test: [CMD, fedfit-site, status]
      interval: 30s
      timeout: 20s
      start_period: 120s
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

# Adds a Dask cluster to the site: docker compose -f compose.yaml -f compose.dask.yaml up
# Build the image with EXTRAS=dask, and put these at the top of site.toml:
#   engine = "dask"
#   scheduler = "tcp://scheduler:8786"

x-dask: &dask
  image: ${FEDFIT_IMAGE:-fedfit}
  pull_policy: never
  networks: [cluster]
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  site:
    networks: [default, cluster]
    depends_on: [scheduler]
  scheduler:
    <<: *dask
    command: dask scheduler --no-dashboard
  worker:
    <<: *dask
    command: dask worker tcp://scheduler:8786 --no-dashboard
    # They read the snapshots in the home's spool/ and plans/, and are as trusted as the daemon.
    volumes: ["home:/var/lib/fedfit:ro"]
    depends_on: [scheduler, site]
    deploy:
      replicas: 2

networks:
  cluster:
    internal: true

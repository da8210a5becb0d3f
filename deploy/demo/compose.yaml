# A coordinator, three example sites and one fit. From the repository's root:
#   docker build -t fedfit -f deploy/Dockerfile .
#   docker compose -f deploy/demo/compose.yaml run --rm fit
#   docker compose -f deploy/demo/compose.yaml down --volumes
# Each site shares a network with the coordinator alone, and sees only its own invitation and table.
name: fedfit-demo

x-fedfit: &fedfit
  image: ${FEDFIT_IMAGE:-fedfit}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The operator's commands run from the coordinator's home, and reach it on loopback.
x-operator: &operator
  <<: *fedfit
  network_mode: service:coordinator
  depends_on:
    coordinator: {condition: service_healthy}

x-site: &site
  <<: *fedfit
  healthcheck:
    test: [CMD, fedfit-site, status]
    interval: 5s
    start_period: 60s

services:
  coordinator:
    <<: *fedfit
    command: fedfit serve --address coordinator:7443
    networks: [north, south, east]
    volumes: ["coordinator:/var/lib/fedfit"]
    healthcheck:
      test: [CMD, fedfit, sites]
      interval: 5s
      start_period: 60s

  invite-north:
    <<: *operator
    command: fedfit invite north --out /invitation
    volumes: ["coordinator:/var/lib/fedfit", "north-invitation:/invitation"]
  north:
    <<: *site
    command: fedfit-site run --join /invitation/north.invite --data /data/north.csv --columns died,age,sex,smoker --trust operator
    networks: [north]
    volumes:
      - north:/var/lib/fedfit
      - north-invitation:/invitation:ro
      - ../../examples/sites/north.csv:/data/north.csv:ro
    depends_on:
      invite-north: {condition: service_completed_successfully}

  invite-south:
    <<: *operator
    command: fedfit invite south --out /invitation
    volumes: ["coordinator:/var/lib/fedfit", "south-invitation:/invitation"]
  south:
    <<: *site
    command: fedfit-site run --join /invitation/south.invite --data /data/south.csv --columns died,age,sex,smoker --trust operator
    networks: [south]
    volumes:
      - south:/var/lib/fedfit
      - south-invitation:/invitation:ro
      - ../../examples/sites/south.csv:/data/south.csv:ro
    depends_on:
      invite-south: {condition: service_completed_successfully}

  invite-east:
    <<: *operator
    command: fedfit invite east --out /invitation
    volumes: ["coordinator:/var/lib/fedfit", "east-invitation:/invitation"]
  east:
    <<: *site
    command: fedfit-site run --join /invitation/east.invite --data /data/east.csv --columns died,age,sex,smoker --trust operator
    networks: [east]
    volumes:
      - east:/var/lib/fedfit
      - east-invitation:/invitation:ro
      - ../../examples/sites/east.csv:/data/east.csv:ro
    depends_on:
      invite-east: {condition: service_completed_successfully}

  fit:
    <<: *operator
    command: fedfit fit "died ~ age + sex + smoker + site" --family binomial
    volumes: ["coordinator:/var/lib/fedfit"]
    depends_on:
      north: {condition: service_healthy}
      south: {condition: service_healthy}
      east: {condition: service_healthy}

networks:
  north: {internal: true}
  south: {internal: true}
  east: {internal: true}

volumes:
  coordinator:
  north:
  north-invitation:
  south:
  south-invitation:
  east:
  east-invitation:

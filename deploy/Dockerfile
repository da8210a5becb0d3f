# One image for the coordinator, the sites and analysts. From the repository's root:
#   docker build -t fedfit -f deploy/Dockerfile .

# Any glibc image with Python 3.15 as `python3`, and its venv module.
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY deploy/requirements.txt deploy/extras.txt /pins/
# pip works from an environment of its own, which stays behind in this stage.
RUN python3 -m venv /tools \
 && python3 -m venv --without-pip /opt/fedfit \
 && /tools/bin/pip --python /opt/fedfit/bin/python install --no-compile --only-binary :all: -r /pins/requirements.txt
# Any of excel, sql and stats-files, with commas between.
ARG EXTRAS=
COPY . /source
RUN /tools/bin/pip --python /opt/fedfit/bin/python install --no-compile --only-binary :all: \
        -c /pins/requirements.txt -c /pins/extras.txt "/source${EXTRAS:+[$EXTRAS]}" \
 && cd /opt/fedfit/lib/python3*/site-packages \
 && find numpy scipy pyarrow -type d \( -name tests -o -name include \) -prune -exec rm -r {} + \
 && rm -f pyarrow/*flight* \
 && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash . \
 && /opt/fedfit/bin/python -c "import fedfit.rehearsal, fedfit_client.daemon, pyarrow.csv, pyarrow.parquet, scipy.stats"

FROM ${BASE}
# Python's own images ship pip and no bytecode, and a read-only root could not keep any.
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN (python3 -m pip uninstall --quiet --yes pip 2>/dev/null || true) \
 && python3 -m compileall -q -j 0 -x '/tests?/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && groupadd --gid 10001 fedfit \
 && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/fedfit --shell /usr/sbin/nologin fedfit \
 && install -d -o 10001 -g 10001 -m 700 /var/lib/fedfit /invitation
COPY --from=build /opt/fedfit /opt/fedfit
ENV PATH=/opt/fedfit/bin:$PATH FEDFIT_HOME=/var/lib/fedfit FEDFIT_SITE_HOME=/var/lib/fedfit
USER 10001:10001
WORKDIR /var/lib/fedfit
CMD ["fedfit", "--help"]

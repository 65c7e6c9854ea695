# From the repository's root: docker build -f deploy/Dockerfile -t sheaf:0.2.0 .
# To carry models: --build-arg EMBEDDING_MODEL=english --build-arg RERANK_MODEL=english
FROM python:3.11-slim AS build
WORKDIR /src
# The dependencies come first, so that a change to the source does not install them again.
COPY requirements/runtime.txt requirements/runtime.txt
RUN python -m venv --without-pip /opt/sheaf \
 && python -m pip --python /opt/sheaf install --require-hashes --only-binary :all: -r requirements/runtime.txt
COPY . .
RUN python -m pip wheel --no-deps --wheel-dir dist . \
 && python -m pip --python /opt/sheaf install --no-index --no-deps dist/*.whl \
 && python -m pip --python /opt/sheaf check
ARG EMBEDDING_MODEL=none
ARG RERANK_MODEL=none
# A start with these models downloads them, and shows that they work.
RUN mkdir empty \
 && HF_HOME=/opt/sheaf/models /opt/sheaf/bin/sheaf index empty --data-dir trial \
    --embedding-model "$EMBEDDING_MODEL" --rerank-model "$RERANK_MODEL" \
 && mkdir -p /opt/sheaf/models && chmod -R a+rX /opt/sheaf/models

FROM python:3.11-slim
COPY --from=build /opt/sheaf /opt/sheaf
# A new Docker volume takes its owner from this folder.
RUN install -d -o 10001 -g 10001 /var/lib/sheaf
ENV PATH=/opt/sheaf/bin:$PATH SHEAF_DATA_DIR=/var/lib/sheaf SHEAF_HOST=0.0.0.0 HF_HOME=/opt/sheaf/models
# A number, because the kubelet cannot tell that a name is not root.
USER 10001:10001
EXPOSE 7460 7461
ENTRYPOINT ["sheaf"]
CMD ["serve"]

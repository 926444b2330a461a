# `promptab serve` deploys these. On a server of your own:
#   prefect work-pool create promptab --type process
#   prefect deploy --all
#   prefect worker start --pool promptab --limit 1
name: promptab

deployments:
  - name: evaluate
    entrypoint: flows/evaluate.py:evaluate
    work_pool: { name: promptab }
    parameters: { config: appsettings.json, mock: false }

  - name: nightly
    entrypoint: flows/nightly.py:nightly
    work_pool: { name: promptab }
    parameters: { config: appsettings.json, mock: false }
    schedules:
      - slug: nightly
        cron: "0 2 * * *"
        timezone: UTC

  - name: improve
    entrypoint: flows/improve.py:improve
    work_pool: { name: promptab }
    parameters: { config: appsettings.json, mock: false, calls: 1000 }

  - name: on-commit
    entrypoint: flows/on_commit.py:on_commit
    work_pool: { name: promptab }
    parameters: { config: appsettings.json, mock: false }
    triggers:
      - name: promptab on commit
        type: event
        expect: [promptab.commit.touched]
        # The settings file's name, without its ending.
        match: { promptab.experiment: appsettings }
        for_each: [prefect.resource.id]
        parameters:
          commit: "{{ event.payload.commit }}"
          base: "{{ event.payload.base }}"

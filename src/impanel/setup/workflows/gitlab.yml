# Turn on "Pipelines must succeed". After `impanel comment --pr N --text "/impanel dismiss …"`,
# retry the job: it repeats the verdict without asking any model.
# Nothing is checked out. The change is read as git objects, and runs only in a proof's sandbox.
impanel-review:
  image: python:3.12
  needs: []
  interruptible: true # a newer push cancels it
  timeout: 45m
  inherit:
    default: false
  rules:
    - if: $CI_MERGE_REQUEST_DRAFT == "true"
      when: manual # a draft is not reviewed unasked, and does not pass unreviewed
      allow_failure: false
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_STRATEGY: none
    JURY_TRUST_PROJECT_CONFIG: "1" # jury.toml is read from the merge base, never from the change
    IMPANEL_SOURCE: @SOURCE@
  script:
    - python3 -I -m pip install --quiet "${IMPANEL_SOURCE:?set it to git+URL@COMMIT of impanel}"
    - impanel review --ci --incremental --post --post-inline

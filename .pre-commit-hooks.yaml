- id: impanel
  name: impanel
  description: Put what is staged before the jury; a blocking finding stops the commit.
  entry: impanel review --staged --ci
  language: python
  pass_filenames: false
  always_run: true # pre-commit lists no deleted file, and skips a hook that has no files
  require_serial: true
  stages: [pre-commit]

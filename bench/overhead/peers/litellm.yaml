# With no database, it checks one key in memory and records nothing, which is its fastest form.
model_list:
  - model_name: scripted
    litellm_params:
      model: openai/scripted
      api_base: os.environ/MODEL_URL
      api_key: none

litellm_settings:
  telemetry: false
  set_verbose: false
  json_logs: true
  request_timeout: 600

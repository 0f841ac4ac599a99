# The Slack app of one notifier. docs/notifications.md has the steps.
display_information:
  name: Countersign
  description: Asks you to approve the writes of AI agents

features:
  bot_user:
    display_name: Countersign
    always_online: false

oauth_config:
  scopes:
    # It posts and updates its own messages, in channels that it was invited to. It reads nothing.
    bot:
      - chat:write

settings:
  interactivity:
    is_enabled: true
    # The gate's public URL, then /slack/, then the notifier's name.
    request_url: https://countersign.example.com/slack/chat
  org_deploy_enabled: false
  socket_mode_enabled: false
  # The notifier reads its token once, at start.
  token_rotation_enabled: false

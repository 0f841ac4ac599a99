-- Finds the actions that were staged with no approval rule, for the approvers of one that has been added since.
CREATE INDEX IF NOT EXISTS ai_pending_actions_of_tool ON ai_pending_actions (tenant_id, agent_id, tool_name, id)
WHERE approval_rule IS NULL AND tenant_id <> '';

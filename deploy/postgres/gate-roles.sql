-- Creates the gate's database, its owner, and a role for each service. Run it as an administrator, with psql 15 or later.
-- Run it again to change the passwords, which it reads from the environment.
\set ON_ERROR_STOP on
\getenv owner_password OWNER_PASSWORD
\getenv prepare_password PREPARE_PASSWORD
\getenv execution_password EXECUTION_PASSWORD
\getenv sweeper_password SWEEPER_PASSWORD

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['countersign_owner', 'countersign_prepare', 'countersign_execution', 'countersign_sweeper']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE countersign_owner PASSWORD :'owner_password';
ALTER ROLE countersign_prepare PASSWORD :'prepare_password';
ALTER ROLE countersign_execution PASSWORD :'execution_password';
ALTER ROLE countersign_sweeper PASSWORD :'sweeper_password';

-- The services set these for each session, which a transaction pooler doesn't keep.
SELECT format('ALTER ROLE %I SET %s', name, setting)
FROM unnest(ARRAY['countersign_prepare', 'countersign_execution', 'countersign_sweeper']) AS name,
     unnest(ARRAY['plan_cache_mode = force_generic_plan', 'enable_seqscan = off', 'enable_bitmapscan = off', 'jit = off'])
         AS setting \gexec

SELECT 'CREATE DATABASE countersign OWNER countersign_owner'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'countersign') \gexec

REVOKE ALL ON DATABASE countersign FROM PUBLIC;
GRANT CONNECT ON DATABASE countersign TO countersign_prepare, countersign_execution, countersign_sweeper;

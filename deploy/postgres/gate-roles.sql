-- Creates the gate's database, its owner, and a role for each service. Run it as a role with CREATEROLE and CREATEDB.
-- Run it again to change the passwords, which it reads from the environment.
\set ON_ERROR_STOP on
-- psql 14 has no \getenv.
\set owner_password `printenv OWNER_PASSWORD`
\set prepare_password `printenv PREPARE_PASSWORD`
\set execution_password `printenv EXECUTION_PASSWORD`
\set sweeper_password `printenv SWEEPER_PASSWORD`
-- Without this one, the notifier's role has no password, and so can't sign in.
\set notifier_password `printenv NOTIFIER_PASSWORD`

SELECT '' IN (:'owner_password', :'prepare_password', :'execution_password', :'sweeper_password') AS lacks_password,
       current_setting('server_version_num')::int AS server_version \gset
\if :lacks_password
    DO $$ BEGIN RAISE 'set OWNER_PASSWORD, PREPARE_PASSWORD, EXECUTION_PASSWORD and SWEEPER_PASSWORD'; END $$;
\endif

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['countersign_owner', 'countersign_prepare', 'countersign_execution', 'countersign_sweeper', 'countersign_notifier']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE countersign_owner PASSWORD :'owner_password';
ALTER ROLE countersign_prepare PASSWORD :'prepare_password';
ALTER ROLE countersign_execution PASSWORD :'execution_password';
ALTER ROLE countersign_sweeper PASSWORD :'sweeper_password';
SELECT format('ALTER ROLE countersign_notifier PASSWORD %L', :'notifier_password') WHERE :'notifier_password' <> '' \gexec

-- The services set these for each session, which a transaction pooler doesn't keep.
SELECT format('ALTER ROLE %I SET %s', name, setting)
FROM unnest(ARRAY['countersign_prepare', 'countersign_execution', 'countersign_sweeper', 'countersign_notifier']) AS name,
     unnest(ARRAY['plan_cache_mode = force_generic_plan', 'enable_seqscan = off', 'enable_bitmapscan = off', 'jit = off'])
         AS setting \gexec

-- Only a role that can act as the owner can give it a database. From Postgres 16 on, creating a role makes one a member
-- who can't.
SELECT format('GRANT countersign_owner TO %I', current_user)
WHERE NOT pg_has_role('countersign_owner', CASE WHEN :server_version >= 160000 THEN 'SET' ELSE 'MEMBER' END) \gexec

SELECT 'CREATE DATABASE countersign OWNER countersign_owner'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'countersign') \gexec

SET ROLE countersign_owner;
REVOKE ALL ON DATABASE countersign FROM PUBLIC;
GRANT CONNECT ON DATABASE countersign TO countersign_prepare, countersign_execution, countersign_sweeper, countersign_notifier;
RESET ROLE;

-- Before Postgres 15 anyone may create in the schema public, where the owner's functions look names up.
SELECT :server_version < 150000 AS public_starts_open \gset
\if :public_starts_open
    SET ROLE countersign_owner;
    GRANT CONNECT ON DATABASE countersign TO SESSION_USER;
    \connect countersign
    DO $$ BEGIN
        IF pg_has_role((SELECT nspowner FROM pg_namespace WHERE nspname = 'public'), 'USAGE') THEN
            GRANT CREATE ON SCHEMA public TO countersign_owner;
            REVOKE CREATE ON SCHEMA public FROM PUBLIC;
        ELSIF has_schema_privilege('public', 'public', 'CREATE') THEN
            RAISE WARNING 'the services'' roles can create objects in the gate''s database'
            USING HINT = 'Have the owner of its schema public run there: '
                'GRANT CREATE ON SCHEMA public TO countersign_owner; REVOKE CREATE ON SCHEMA public FROM PUBLIC;';
        END IF;
    END $$;
\endif

DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('countersign.receipts'));

    -- IF NOT EXISTS would still ask for the right to create, which a role that only uses the tables lacks.
    IF to_regnamespace('countersign') IS NULL THEN
        CREATE SCHEMA IF NOT EXISTS countersign;
    END IF;

    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'countersign' AND tablename = 'receipts') THEN
        CREATE TABLE IF NOT EXISTS countersign.receipts (
            action_id  uuid PRIMARY KEY,
            -- Null only inside the transaction that writes.
            receipt    json,
            created_at timestamptz NOT NULL DEFAULT now()
        );

        -- The same idea for the SDK's subscribers: an event counts as handled when its effects commit.
        CREATE TABLE IF NOT EXISTS countersign.handled_events (
            subscriber text NOT NULL,
            event_id   uuid NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (subscriber, event_id)
        );
    END IF;
END $$;

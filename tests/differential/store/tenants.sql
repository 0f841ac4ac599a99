-- Gives the rows to acme. The columns have no default, so the gate has to fill them in.
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{customer,orders,order_item,payment,ticket,reply,event,setting}'::text[] LOOP
        EXECUTE format('ALTER TABLE %I ADD tenant_id text NOT NULL DEFAULT ''acme''', name);
        EXECUTE format('ALTER TABLE %I ALTER tenant_id DROP DEFAULT', name);
    END LOOP;
END $$;
ALTER TABLE customer DROP CONSTRAINT customer_email_key, ADD CONSTRAINT customer_email_key UNIQUE (tenant_id, email);
ALTER TABLE setting DROP CONSTRAINT setting_pkey, ADD PRIMARY KEY (tenant_id, key);

-- These would read what secrets.sql adds. That they exist is no secret, so the store without secrets has them too.
CREATE FUNCTION first_hash(customer) RETURNS text STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT min(password_hash) FROM customer); END';
CREATE FUNCTION top_band() RETURNS text STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT min(salary_band) FROM payroll); END';

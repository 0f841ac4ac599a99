-- Each user's table is a real one, named by its id. So names that users type never reach DDL.
CREATE SCHEMA workspace;

CREATE TABLE workspace.tables (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id text NOT NULL,
    name      text NOT NULL,
    UNIQUE (tenant_id, name)
);

CREATE TABLE workspace.fields (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    table_id bigint NOT NULL REFERENCES workspace.tables,
    name     text NOT NULL,
    UNIQUE (table_id, name)
);

-- Something for the example's plan to drop.
INSERT INTO workspace.tables (tenant_id, name) VALUES ('acme', 'Suppliers');
INSERT INTO workspace.fields (table_id, name) VALUES (1, 'Company'), (1, 'Fax');
CREATE TABLE workspace.t1 (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, f1 text, f2 text);
INSERT INTO workspace.t1 (f1, f2) VALUES ('The roastery', '555-0100'), ('The paper mill', NULL);

"""The store's format, as the steps that made it."""

# Each entry takes the format one version further. A released entry never changes.
MIGRATIONS = (
    """
    CREATE TABLE procedures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- gives the order, which the clock cannot
        started TEXT NOT NULL,
        state TEXT NOT NULL,
        engine TEXT NOT NULL,
        site TEXT,
        manifest TEXT NOT NULL,  -- as it applied at the site
        summary TEXT,  -- the model's own, once it has ended
        patient_number TEXT NOT NULL DEFAULT '',
        patient_name TEXT NOT NULL DEFAULT '',
        patient_born TEXT NOT NULL DEFAULT '',
        search TEXT NOT NULL DEFAULT '',
        review TEXT NOT NULL DEFAULT 'open',  -- open, signed, amending or discarded
        reviewed TEXT,  -- when that last changed
        sent INTEGER NOT NULL DEFAULT 0  -- as signed, it is also kept somewhere else
    );
    CREATE INDEX procedures_to_do ON procedures (review IN ('open', 'amending'), id);
    CREATE INDEX procedures_by_patient ON procedures (patient_number);
    CREATE INDEX procedures_searched ON procedures (search);
    CREATE INDEX procedures_unfinished ON procedures (id) WHERE summary IS NULL;
    CREATE TABLE next_patient (number TEXT, name TEXT, born TEXT, search TEXT, entered REAL);
    CREATE TABLE edits (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        kind TEXT NOT NULL,
        start REAL,
        until REAL,
        value,
        undone INTEGER NOT NULL DEFAULT 0,
        signed INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX edits_by_procedure ON edits (procedure);
    CREATE TABLE signatures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        signed TEXT NOT NULL,
        clinician TEXT NOT NULL,
        grade INTEGER,  -- NULL is "not assessable"
        reason TEXT NOT NULL,  -- for an amendment
        result TEXT NOT NULL  -- everything that was signed
    );
    CREATE INDEX signatures_by_procedure ON signatures (procedure);
    CREATE TRIGGER signatures_stand BEFORE UPDATE ON signatures
        BEGIN SELECT RAISE(ABORT, 'a signature never changes'); END;
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        at TEXT NOT NULL,
        actor TEXT NOT NULL,
        action TEXT NOT NULL,
        procedure INTEGER
    );
    CREATE TRIGGER audit_stands BEFORE UPDATE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
    CREATE TRIGGER audit_stays BEFORE DELETE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
    CREATE TABLE timeline (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        readings BLOB NOT NULL
    );
    CREATE INDEX timeline_by_procedure ON timeline (procedure);
    CREATE TABLE pictures (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        time REAL NOT NULL,
        kind TEXT NOT NULL,
        file TEXT NOT NULL,
        PRIMARY KEY (procedure, time, kind)
    );
    """,
    """
    ALTER TABLE procedures ADD program TEXT NOT NULL DEFAULT 'colitis';
    ALTER TABLE procedures ADD uid TEXT NOT NULL DEFAULT '';
    UPDATE procedures SET uid = lower(hex(randomblob(16)));
    -- The start if the clock could be trusted, a date if a person confirmed one, or else NULL.
    ALTER TABLE procedures ADD performed TEXT;
    UPDATE procedures SET performed = started WHERE started >= '2027';
    ALTER TABLE procedures ADD patient_order TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE next_patient ADD patient_order TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE procedures ADD shared INTEGER;
    ALTER TABLE pictures ADD levels TEXT NOT NULL DEFAULT '';
    CREATE TABLE items (  -- a lesion, a photograph or a slide, with the model's answers
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        number INTEGER NOT NULL,
        time REAL NOT NULL,  -- of its picture
        content TEXT NOT NULL,
        PRIMARY KEY (procedure, number)
    );
    CREATE TABLE outbox (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        destination TEXT NOT NULL,
        signature INTEGER NOT NULL,
        state TEXT NOT NULL DEFAULT 'waiting',  -- waiting, sent or refused
        attempts INTEGER NOT NULL DEFAULT 0,
        message TEXT NOT NULL DEFAULT '',
        delivered TEXT NOT NULL DEFAULT '',  -- the UIDs that the archive has taken
        PRIMARY KEY (procedure, destination)
    );
    CREATE INDEX outbox_unsent ON outbox (destination) WHERE state != 'sent';
    CREATE TABLE secret (pseudonyms BLOB NOT NULL);
    INSERT INTO secret VALUES (randomblob(32));
    CREATE TABLE withdrawn (patient TEXT PRIMARY KEY);
    """,
    """
    -- These cases were scored by their peak, and a correction must go on being so.
    UPDATE procedures SET
        manifest = json_set(manifest, '$.weighings', json('[]')),
        summary = json_set(
            summary,
            '$.peak', json_extract(summary, '$.score'),
            '$.scored_seconds',
            (SELECT round(total(value), 2) FROM json_each(summary, '$.seconds_at_grade'))
        )
    WHERE program = 'colitis';
    -- Empty where it was not recorded.
    ALTER TABLE audit ADD device TEXT NOT NULL DEFAULT '';
    ALTER TABLE signatures ADD device TEXT NOT NULL DEFAULT '';
    UPDATE procedures SET search = search_text(patient_number, patient_name, patient_born);
    UPDATE next_patient SET search = search_text(number, name, born);
    UPDATE outbox SET delivered = delivered || ' filed-0' WHERE state = 'sent' OR delivered != '';
    """,
)

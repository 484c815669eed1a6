-- A store as version 0.1.0 wrote it, of a drawn colon. Never change it.
BEGIN TRANSACTION;
CREATE TABLE audit (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        at TEXT NOT NULL,
        actor TEXT NOT NULL,
        action TEXT NOT NULL,
        procedure INTEGER
    );
INSERT INTO "audit" VALUES(1,'2027-01-02T13:36:30+00:00','Dr Test','changed: segment',1);
INSERT INTO "audit" VALUES(2,'2027-01-02T13:36:30+00:00','Dr Test','changed: grade',1);
INSERT INTO "audit" VALUES(3,'2027-01-02T13:36:30+00:00','Dr Test','changed: journal',1);
INSERT INTO "audit" VALUES(4,'2027-01-02T13:36:30+00:00','Dr Test','signed',1);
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
INSERT INTO "edits" VALUES(1,1,'segment',0.0,8.0,'rectum',0,1);
INSERT INTO "edits" VALUES(2,1,'grade',6.5,NULL,2,0,1);
INSERT INTO "edits" VALUES(3,1,'journal',6.5,NULL,1,0,1);
CREATE TABLE next_patient (number TEXT, name TEXT, born TEXT, search TEXT, entered REAL);
CREATE TABLE pictures (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        time REAL NOT NULL,
        kind TEXT NOT NULL,
        file TEXT NOT NULL,
        PRIMARY KEY (procedure, time, kind)
    );
INSERT INTO "pictures" VALUES(1,2.0,'candidate','pictures/1/00002000-candidate.jpg');
INSERT INTO "pictures" VALUES(1,6.5,'candidate','pictures/1/00006500-candidate.jpg');
INSERT INTO "pictures" VALUES(2,2.0,'candidate','pictures/2/00002000-candidate.jpg');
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
INSERT INTO "procedures" VALUES(1,'2027-01-02T13:36:28+00:00','finished','7991672a6b22',NULL,'{"format":1,"program":"colitis","backbone":"convnextv2_atto","scale":{"name":"Mayo","grades":[{"name":"normal or inactive","colour":"#009E73"},{"name":"mild","colour":"#56B4E9"},{"name":"moderate","colour":"#F0E442"},{"name":"severe","colour":"#D55E00"}]},"input_size":192,"views":["usable","blur","wall contact","dark","glare","water or bubbles","stool","dye","narrow-band light","instrument","out of body"],"temperature":1.285,"site_temperature":null,"cuts":[0.5,1.556,2.344],"gate":{"min_brightness":40.0,"min_sharpness":7.911,"min_redness":0.393,"max_redness":0.75,"min_logit":0.548,"min_usable":0.9},"timing":{"flash_s":0.25,"window_s":3.0,"min_run_s":1.8,"gap_s":0.5,"evidence_count":6,"evidence_apart_s":2.0},"tolerance":{"int8":0.49,"fp16":0.15},"files":{"int8.onnx":"6ac744fa30f511a60447f2b549aa1c0df99a1d3fdecb92e46f6554c525a9a5a1","fp16.onnx":"2a62140b4fce62696ac1af0e10ee09f57af280fab1658d84cefa8fb7043fe10d","weights.safetensors":"9d3af5fed1a40661a879aa67c116fee69460b5168be98c56fedb999bd3bef38c","reference.npz":"f6c13fc679b67f408f340d7f4c344d5320c3d99f5b1d78503c642bcf1ffa07a5"}}','{"score":3,"severity":2.9,"frames":16,"assessable":1.0,"seconds":7.5,"seconds_at_grade":[0.0,3.0,1.5,1.5],"evidence":[{"time":6.5,"score":3},{"time":2.0,"score":1}],"unsure":[],"discarded":{},"reason":null}','17','Test, Anna','1960-02-01','17 test, anna 1960-02-01','signed','2027-01-02T13:36:30+00:00',0);
INSERT INTO "procedures" VALUES(2,'2027-01-02T13:36:30+00:00','finished','7991672a6b22',NULL,'{"format":1,"program":"colitis","backbone":"convnextv2_atto","scale":{"name":"Mayo","grades":[{"name":"normal or inactive","colour":"#009E73"},{"name":"mild","colour":"#56B4E9"},{"name":"moderate","colour":"#F0E442"},{"name":"severe","colour":"#D55E00"}]},"input_size":192,"views":["usable","blur","wall contact","dark","glare","water or bubbles","stool","dye","narrow-band light","instrument","out of body"],"temperature":1.285,"site_temperature":null,"cuts":[0.5,1.556,2.344],"gate":{"min_brightness":40.0,"min_sharpness":7.911,"min_redness":0.393,"max_redness":0.75,"min_logit":0.548,"min_usable":0.9},"timing":{"flash_s":0.25,"window_s":3.0,"min_run_s":1.8,"gap_s":0.5,"evidence_count":6,"evidence_apart_s":2.0},"tolerance":{"int8":0.49,"fp16":0.15},"files":{"int8.onnx":"6ac744fa30f511a60447f2b549aa1c0df99a1d3fdecb92e46f6554c525a9a5a1","fp16.onnx":"2a62140b4fce62696ac1af0e10ee09f57af280fab1658d84cefa8fb7043fe10d","weights.safetensors":"9d3af5fed1a40661a879aa67c116fee69460b5168be98c56fedb999bd3bef38c","reference.npz":"f6c13fc679b67f408f340d7f4c344d5320c3d99f5b1d78503c642bcf1ffa07a5"}}','{"score":0,"severity":0.2,"frames":6,"assessable":1.0,"seconds":2.5,"seconds_at_grade":[1.0,0.0,0.0,0.0],"evidence":[{"time":2.0,"score":0}],"unsure":[],"discarded":{},"reason":null}','','','','','open',NULL,0);
CREATE TABLE signatures (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        signed TEXT NOT NULL,
        clinician TEXT NOT NULL,
        grade INTEGER,  -- NULL is "not assessable"
        reason TEXT NOT NULL,  -- for an amendment
        result TEXT NOT NULL  -- everything that was signed
    );
INSERT INTO "signatures" VALUES(1,1,'2027-01-02T13:36:30+00:00','Dr Test',2,'','{"summary": {"score": 2, "severity": 2.0, "frames": 16, "assessable": 1.0, "seconds": 7.5, "seconds_at_grade": [0.0, 4.0, 2.0, 0.0], "evidence": [{"time": 6.5, "score": 2}, {"time": 2.0, "score": 1}], "unsure": [], "discarded": {}, "reason": null}, "segments": {"rectum": 2, "sigmoid": null, "descending": null, "transverse": null, "ascending": null}, "mmes": null, "uceis": null, "entered": {}, "excluded": [], "regraded": [[6.5, 2]], "journal": [6.5], "patient": {"number": "17", "name": "Test, Anna", "born": "1960-02-01"}}');
CREATE TABLE timeline (
        procedure INTEGER NOT NULL REFERENCES procedures ON DELETE CASCADE,
        readings BLOB NOT NULL
    );
INSERT INTO "timeline" VALUES(1,X'000000000000000000000000000000000000000000000000000000000000803F0000803F010000C07FFF0000000000000000000000E03F00000000000000000000000000000000000000000000803F0000803F010000C07FFF0000000000000000000000F03F00000000000000000000000000000000000000000000803F0000803F010000C07FFF0000000000000000000000F83F00000000000000000000000000000000000000000000803F0000803F010000C07FFF0000000000000000000000004000000000000000000000000000000000000000000000803F0000803F010000803F010000000000000000000000044000000000000000000000000000000000000000000000803F0000803F010000803F010000000000000000000000084000000000000000000000000000000000000000000000803F0000803F010000803F0100000000000000000000000C4000000000000000000000000000000000000000000000803F0000803F010000803F010000000000000000000000104000000000000000000000000000000000000000009A9939406666663F030000803F010000000000000000000000124000000000000000000000000000000000000000009A9939406666663F038988A83F010000000000000000000000144000000000000000000000000000000000000000009A9939406666663F031111D13F020000000000000000000000164000000000000000000000000000000000000000009A9939406666663F039A99F93F020000000000000000000000184000000000000000000000000000000000000000009A9939406666663F03111111400200000000000000000000001A4000000000000000000000000000000000000000009A9939406666663F03555525400300000000000000000000001C4000000000000000000000000000000000000000009A9939406666663F039A9939400300000000000000000000001E4000000000000000000000000000000000000000009A9939406666663F039A993940030000000000');
INSERT INTO "timeline" VALUES(2,X'00000000000000000000000000000000000000000000000000000000CDCC4C3ECDCC4C3F000000C07FFF0000000000000000000000E03F0000000000000000000000000000000000000000CDCC4C3ECDCC4C3F000000C07FFF0000000000000000000000F03F0000000000000000000000000000000000000000CDCC4C3ECDCC4C3F000000C07FFF0000000000000000000000F83F0000000000000000000000000000000000000000CDCC4C3ECDCC4C3F000000C07FFF000000000000000000000000400000000000000000000000000000000000000000CDCC4C3ECDCC4C3F00CDCC4C3E00000000000000000000000004400000000000000000000000000000000000000000CDCC4C3ECDCC4C3F00CDCC4C3E000000000000');
CREATE INDEX procedures_to_do ON procedures (review IN ('open', 'amending'), id);
CREATE INDEX procedures_by_patient ON procedures (patient_number);
CREATE INDEX procedures_searched ON procedures (search);
CREATE INDEX procedures_unfinished ON procedures (id) WHERE summary IS NULL;
CREATE INDEX edits_by_procedure ON edits (procedure);
CREATE INDEX signatures_by_procedure ON signatures (procedure);
CREATE TRIGGER signatures_stand BEFORE UPDATE ON signatures
        BEGIN SELECT RAISE(ABORT, 'a signature never changes'); END;
CREATE TRIGGER audit_stands BEFORE UPDATE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER audit_stays BEFORE DELETE ON audit
        BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE INDEX timeline_by_procedure ON timeline (procedure);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('procedures',2);
INSERT INTO "sqlite_sequence" VALUES('edits',3);
INSERT INTO "sqlite_sequence" VALUES('audit',4);
INSERT INTO "sqlite_sequence" VALUES('signatures',1);
COMMIT;
PRAGMA user_version = 1;

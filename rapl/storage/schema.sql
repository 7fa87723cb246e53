-- Project format 1. A change here needs a new format number and a tested migration.

-- `root` is absolute, or relative to the project for uploads. `folders` maps each directory to its class name.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    root TEXT NOT NULL,
    split INTEGER NOT NULL DEFAULT 0,
    class_level INTEGER,
    folders TEXT NOT NULL DEFAULT '{}'
);

-- An image is the content of a photo. Duplicate and re-encoded files share one. `likeness` is the image signature.
CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    split INTEGER NOT NULL,
    likeness BLOB NOT NULL
);
CREATE TABLE digests (digest TEXT PRIMARY KEY, image INTEGER NOT NULL REFERENCES images) WITHOUT ROWID;

-- A photo has an image, or an error message in `problem`. `columns` holds the metadata of its label table row.
CREATE TABLE photos (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources,
    path TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    image INTEGER REFERENCES images,
    problem TEXT,
    columns TEXT NOT NULL DEFAULT '{}',
    UNIQUE (source, path)
);
CREATE INDEX photos_by_image ON photos (image);

-- The box is in fractions of the upright image. Leaves are never deleted.
CREATE TABLE leaves (
    id INTEGER PRIMARY KEY,
    image INTEGER NOT NULL REFERENCES images,
    x0 REAL NOT NULL, y0 REAL NOT NULL, x1 REAL NOT NULL, y1 REAL NOT NULL,
    flag TEXT NOT NULL
);
CREATE INDEX leaves_by_image ON leaves (image);

-- `name` is the initial name; decisions may rename a class. `spellings` maps each imported name's key to its class.
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE spellings (key TEXT PRIMARY KEY, class INTEGER NOT NULL REFERENCES classes) WITHOUT ROWID;

-- A given label: for one leaf of the photo, or for all of them where `leaf` is NULL.
CREATE TABLE claims (
    photo INTEGER NOT NULL REFERENCES photos,
    leaf INTEGER REFERENCES leaves,
    class INTEGER NOT NULL REFERENCES classes,
    via TEXT NOT NULL CHECK (via IN ('folder', 'table'))
);
CREATE INDEX claims_by_photo ON claims (photo);

-- rapl.storage.changes defines the JSON in `changes`.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    who TEXT NOT NULL,
    at TEXT NOT NULL,
    basis TEXT NOT NULL,
    changes TEXT NOT NULL
);
CREATE TRIGGER decisions_stay BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER decisions_hold BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'append-only'); END;

-- `details` is a rapl.storage.runs.Run as JSON.
CREATE TABLE runs (id INTEGER PRIMARY KEY, details TEXT NOT NULL);

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

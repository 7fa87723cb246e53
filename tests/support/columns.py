"""Table columns for synthetic projects."""

from rapl.storage.catalog import increment_revision
from rapl.storage.catalog_writer import CatalogWriter


def set_column(project, column_name, values):
    """`values` is indexed by leaf id, which equals the photo id in a synthetic project. None is a missing value."""
    db, leaf_ids = project._store.db, project.labels().leaves.tolist()
    with db.transaction():
        for leaf_id in leaf_ids:
            if values[leaf_id] is not None:
                CatalogWriter(db, 1).update_photo_columns(leaf_id, {column_name: str(values[leaf_id])})
        increment_revision(db)

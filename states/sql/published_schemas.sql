SELECT pnpubid AS publication, pnnspid AS schema FROM pg_publication_namespace

/* Gathers OpenSSL's constant tables for late_relocation.c, within the part that is made read-only at start. */
SECTIONS {
  .data.rel.ro.openssl : {
    openssl_tables_begin = .;
    *libssl.a:*(.data.rel.ro .data.rel.ro.*)
    *libcrypto.a:*(.data.rel.ro .data.rel.ro.*)
    openssl_tables_end = .;
  }
} INSERT AFTER .data.rel.ro;

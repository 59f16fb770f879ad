password: ENC[AES256_GCM,data:3IvkKmXoacqKTkfyMnEMdg==,iv:3l0IPh06uLgknzry/m0mYa/EombbrtmWCi6R56DcHSQ=,tag:9zGzI67buqtAc4l60RKq7A==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBVRnZ3aUgyWG1QY0x5QXo3
        WkJIcW51ZlRwMWRPVktRakFYME5kRTl6Y0ZJClExaitiOTMvT0ZRb3BqU2VkWWgy
        QVdTaXp1N0lYdTZLOFJDWXM4R01ydmsKLS0tIFE0Wi96TWE4TGhydVdwTGFiOUNn
        bU9ycm9SWFlXUW40R2NSRXZDU25KajAKu5Jy9DQ9FHcnAfumumQtuKDaPOLdJ1xK
        w5I2GuWYSAvDbW3uZ36mO6zVQUxszQpEobVK/rFe7MCccB4LtOq4mg==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1xlrueqarmcwull8xv8xrgp73ul77xm7f78jzxarx7cty3t02x44q7xt3kn
  lastmodified: "2026-12-29T17:07:02Z"
  mac: ENC[AES256_GCM,data:3TgCKxw7AC9mQkRfGrQBU3rRClJTSiuK3UIYEMwJT1JAZHbvrfwSMMzaj1vqljDRWBbELjeARBHqoyyurdNBZuGz+mez4ss7PumwLUldN1yPh83zDublHA0hkChVOTmqTEJkvi9xP0OhXhkPgzIauSFxI9XMXRfRBisBf1v+3AM=,iv:X5j8DRl4N8YnyP4fdEZ/asD1792VKmlZpDjcFkbKFvc=,tag:rx+TlEUOtP8AcZncYqbypQ==,type:str]
  unencrypted_suffix: _unencrypted
  version: 3.13.1
